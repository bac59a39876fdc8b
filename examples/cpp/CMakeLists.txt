cmake_minimum_required(VERSION 3.21)
project(circle LANGUAGES CXX)

find_package(smo REQUIRED)
add_executable(circle circle.cpp)
target_link_libraries(circle PRIVATE smo::smo)
