# `cmake --install` and the Debian package. The component `programs` is all that the image takes.
include(GNUInstallDirs)

set_target_properties(fairlead fairlead-jump PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS fairlead COMPONENT programs)
install(TARGETS fairlead-jump DESTINATION libexec/fairlead COMPONENT programs)

set(generated ${PROJECT_BINARY_DIR}/generated)
# The program prints these, as it is at the time of installing.
function(install_printed file destination)
  list(JOIN ARGN " " arguments)
  install(CODE "file(MAKE_DIRECTORY \"${generated}\")
    execute_process(COMMAND \"$<TARGET_FILE:fairlead>\" ${arguments}
      OUTPUT_FILE \"${generated}/${file}\" COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${generated}/${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${destination})
endfunction()
install_printed(fairlead.1.gz man/man1 manual COMMAND gzip -9n)
install_printed(fairlead bash-completion/completions completion bash)
install_printed(_fairlead zsh/site-functions completion zsh)
install_printed(_fairlead zsh/vendor-completions completion zsh) # under /usr, Debian's zsh looks only here
install_printed(fairlead.fish fish/vendor_completions.d completion fish)

install(FILES ${CMAKE_CURRENT_LIST_DIR}/fairlead.service DESTINATION lib/systemd/system)
install(FILES README.md SECURITY.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs deploy TYPE DOC PATTERN package EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Fairlead project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Kubernetes gateway for streams")
set(CPACK_PACKAGE_DESCRIPTION
  "Carries kubectl exec and port-forward, watches, WebSockets, gRPC and SSH\nthrough one port, with no tuning.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openssh-client)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
