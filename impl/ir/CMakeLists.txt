tensorvet_library(ir USES tensor)
tensorvet_parsers(binary_codec.cpp json_codec.cpp spec_parser.cpp)
