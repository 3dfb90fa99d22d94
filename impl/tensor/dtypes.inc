// Every dtype, from the most ordinary to the least, which is the order that a shrinker prefers.
// dtype.hpp includes this, and the Python package reads it. A new dtype goes at the end.
//
// A narrow one is only converted to and from. A format is the significant bits, the exponent's bits,
// and its special values. After it come the dtype's number in ONNX's TensorProto.DataType, its
// DLDataTypeCode, MXNet's flag, and its names in safetensors and in NumPy; -1 or "" where there is
// none.
//
// clang-format off
//       enumerator       name               bits kind              format               ONNX DLPack MXNet
TV_DTYPE(float32,         "float32",         32,  floating,         (24, 8, ieee),       1,   2,     0,    "F32",     "f4")
TV_DTYPE(float64,         "float64",         64,  floating,         (53, 11, ieee),      11,  2,     1,    "F64",     "f8")
TV_DTYPE(float16,         "float16",         16,  floating,         (11, 5, ieee),       10,  2,     2,    "F16",     "f2")
TV_DTYPE(bfloat16,        "bfloat16",        16,  floating,         (8, 8, ieee),        16,  4,     12,   "BF16",    "")
TV_DTYPE(int32,           "int32",           32,  signed_integer,   (),                  6,   0,     4,    "I32",     "i4")
TV_DTYPE(int64,           "int64",           64,  signed_integer,   (),                  7,   0,     6,    "I64",     "i8")
TV_DTYPE(int16,           "int16",           16,  signed_integer,   (),                  5,   0,     8,    "I16",     "i2")
TV_DTYPE(int8,            "int8",            8,   signed_integer,   (),                  3,   0,     5,    "I8",      "i1")
TV_DTYPE(uint32,          "uint32",          32,  unsigned_integer, (),                  12,  1,     10,   "U32",     "u4")
TV_DTYPE(uint64,          "uint64",          64,  unsigned_integer, (),                  13,  1,     11,   "U64",     "u8")
TV_DTYPE(uint16,          "uint16",          16,  unsigned_integer, (),                  4,   1,     9,    "U16",     "u2")
TV_DTYPE(uint8,           "uint8",           8,   unsigned_integer, (),                  2,   1,     3,    "U8",      "u1")
TV_DTYPE(boolean,         "bool",            8,   boolean,          (),                  9,   6,     7,    "BOOL",    "b1")
TV_DTYPE(float8_e4m3fn,   "float8_e4m3fn",   8,   narrow_float,     (4, 4, only_nan),    17,  10,    -1,   "F8_E4M3", "")
TV_DTYPE(float8_e5m2,     "float8_e5m2",     8,   narrow_float,     (3, 5, ieee),        19,  12,    -1,   "F8_E5M2", "")
TV_DTYPE(int4,            "int4",            4,   narrow_signed,    (),                  22,  0,     -1,   "",        "")
TV_DTYPE(uint4,           "uint4",           4,   narrow_unsigned,  (),                  21,  1,     -1,   "",        "")
TV_DTYPE(int2,            "int2",            2,   narrow_signed,    (),                  26,  0,     -1,   "",        "")
TV_DTYPE(uint2,           "uint2",           2,   narrow_unsigned,  (),                  25,  1,     -1,   "",        "")
TV_DTYPE(float4_e2m1fn,   "float4_e2m1fn",   4,   narrow_float,     (2, 2, none),        23,  17,    -1,   "",        "")
TV_DTYPE(float6_e2m3fn,   "float6_e2m3fn",   6,   narrow_float,     (4, 2, none),        27,  15,    -1,   "",        "")
TV_DTYPE(float6_e3m2fn,   "float6_e3m2fn",   6,   narrow_float,     (3, 3, none),        28,  16,    -1,   "",        "")
TV_DTYPE(float8_e4m3fnuz, "float8_e4m3fnuz", 8,   narrow_float,     (4, 4, one_zero),    18,  11,    -1,   "",        "")
TV_DTYPE(float8_e5m2fnuz, "float8_e5m2fnuz", 8,   narrow_float,     (3, 5, one_zero),    20,  13,    -1,   "",        "")
TV_DTYPE(float8_e8m0fnu,  "float8_e8m0fnu",  8,   narrow_float,     (1, 8, only_powers), 24,  14,    -1,   "",        "")
