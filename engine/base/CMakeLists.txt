find_package(Iconv REQUIRED)

sidelight_add_layer(base
  encoding.cpp file_replacement.cpp files.cpp parallel.cpp printable.cpp random.cpp shared_library.cpp stop_signal.cpp text.cpp)
target_link_libraries(sidelight_base PUBLIC fmt::fmt PRIVATE Boost::headers Iconv::Iconv Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(sidelight_base PRIVATE BOOST_DLL_USE_STD_FS)
