cmake_minimum_required(VERSION 3.16)
project(SidelightExamples LANGUAGES CXX)

find_package(Sidelight 1.0 REQUIRED)
foreach(name adversary ijepa simsiam swav)
  sidelight_add_plugin(${name} ${name}.cpp)
endforeach()
