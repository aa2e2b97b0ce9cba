# What only the archive has at its top: a README, the launcher for GPU hosts, and short ways to the manifests.
set(tree "${CPACK_TEMPORARY_DIRECTORY}")
file(COPY "${CMAKE_CURRENT_LIST_DIR}/README.md" "${CMAKE_CURRENT_LIST_DIR}/sidelight" DESTINATION "${tree}")
foreach(folder bench configs docs examples)
  file(CREATE_LINK "share/sidelight/${folder}" "${tree}/${folder}" SYMBOLIC)
endforeach()
