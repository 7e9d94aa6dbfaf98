# The same image as `./dev image` makes.
FROM debian:12-slim AS build
WORKDIR /source
COPY . .
RUN ./dev build && scripts/image_root.sh build/release /image

FROM scratch
COPY --from=build /image /
ENV PATH=/bin:/usr/sbin:/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/fairlead"]
