# ONNXRUNTIME is a folder with onnxruntime's include/ and lib/: a conda environment, or an unpacked release.
ONNXRUNTIME ?= $(CONDA_PREFIX)

CFLAGS += -O2 -Wall -Wextra -I$(ONNXRUNTIME)/include -I$(ONNXRUNTIME)/include/onnxruntime/core/session
LDFLAGS += -L$(ONNXRUNTIME)/lib -Wl,-rpath,$(ONNXRUNTIME)/lib
LDLIBS += -lonnxruntime

predict: predict.c
