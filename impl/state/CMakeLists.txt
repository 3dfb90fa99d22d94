tensorvet_library(array_formats FOLDERS arrays/formats USES tensor GUIDE_BY COMPARISONS)
target_include_directories(tensorvet_array_formats SYSTEM PRIVATE "${ZIP_INCLUDE_DIR}")
target_link_libraries(tensorvet_array_formats PRIVATE "${ZIP_LIBRARY}")

tensorvet_library(optimizers FOLDERS optimizers USES runner array_formats GUIDE_BY EDGES)
tensorvet_library(datasets FOLDERS datasets USES case GUIDE_BY COMPARISONS)
target_include_directories(tensorvet_datasets SYSTEM PRIVATE "${PROTOZERO_INCLUDE_DIR}")
tensorvet_library(arrays FOLDERS arrays objects . USES optimizers datasets GUIDE_BY EDGES)

tensorvet_library(mxnet FOLDERS mxnet/symbols mxnet/layers mxnet/executor USES runner GUIDE_BY EDGES)
tensorvet_library(mxnet_formats FOLDERS mxnet/formats USES mxnet GUIDE_BY COMPARISONS)
tensorvet_library(mxnet_steps FOLDERS mxnet USES mxnet_formats GUIDE_BY EDGES)
