# The same image as `./dev image` makes.
FROM debian:12-slim AS build
# Debian 12's own compiler and CMake are too old. The specs are edited so that the program takes no library from /opt.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
RUN apt-get -qq update && apt-get -qq install -y --no-install-recommends ca-certificates \
 && micromamba create --quiet --yes --prefix /opt/gcc --override-channels --channel conda-forge gxx=16 \
 && micromamba create --quiet --yes --prefix /opt/cmake --override-channels --channel conda-forge cmake=4.4 \
 && rm /opt/gcc/lib/gcc/*/*/conda.specs && sed -i 's|%{!static:-rpath [^}]*}||' /opt/gcc/lib/gcc/*/*/specs \
 && ln -s /opt/cmake/bin/cmake /usr/local/bin/
ENV PATH=/opt/gcc/bin:$PATH CXX="g++ --sysroot=/"
WORKDIR /source
COPY . .
RUN ./dev build && scripts/image_root.sh build/release /image

FROM scratch
COPY --from=build /image /
ENV PATH=/bin:/usr/sbin:/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/fairlead"]
