sidelight_add_tests(results SOURCES choice_test.cpp classifier_test.cpp evaluation_kind_test.cpp evaluation_test.cpp
                            fit_test.cpp leaks_test.cpp lens_test.cpp report_test.cpp side_test.cpp signals_test.cpp
                            simulation_test.cpp sweep_test.cpp trust_test.cpp
                    LIBRARIES sidelight_test_program)
