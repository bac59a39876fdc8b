cmake_minimum_required(VERSION 3.21)
project(predict LANGUAGES CXX)

find_package(smo REQUIRED)
add_executable(predict predict.cpp)
target_link_libraries(predict PRIVATE smo::smo)
