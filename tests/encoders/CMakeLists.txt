sidelight_add_tests(encoders
  SOURCES continued_training_test.cpp encoder_test.cpp fake_hub.cpp hub_test.cpp lora_test.cpp
    teacher_test.cpp torch_file_test.cpp weights_test.cpp
  LIBRARIES sidelight_test_program sidelight_loopback_server)
sidelight_add_tests(peer SOURCES peer_test.cpp LIBRARIES sidelight_test_program)
