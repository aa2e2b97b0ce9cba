sidelight_add_tests(conv SOURCES conv_test.cpp oracle.cpp plan_test.cpp LIBRARIES sidelight_cpu_conv)
set_source_files_properties(oracle.cpp PROPERTIES COMPILE_OPTIONS -O2)

# oneDNN reads its limit once a process. A limit above what the processor has changes nothing.
foreach(isa SSE41 AVX2 AVX512_CORE AVX512_CORE_BF16)
  add_test(NAME "conv: with oneDNN limited to ${isa}" COMMAND test_conv [isa])
  set_tests_properties("conv: with oneDNN limited to ${isa}" PROPERTIES
    ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa} LABELS conv TIMEOUT 1200)
endforeach()
