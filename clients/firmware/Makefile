# `make` writes the library for a board's project into build/library. `make host` builds host/bin.c.
OUT ?= build
PROTOS := ../../protos
PROTOC ?= protoc
NANOPB_LIBS ?= -lprotobuf-nanopb
CFLAGS ?= -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
WARNINGS := -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror
CONTRACTS := wastelens/v1/detection.proto wastelens/v1/types.proto google/protobuf/timestamp.proto

.PHONY: library host
library: $(OUT)/library/wastelens.h
host: $(OUT)/bin

$(OUT)/library/wastelens.h: wastelens.options $(wildcard src/* $(PROTOS)/wastelens/v1/*.proto)
	mkdir -p $(@D)
	$(PROTOC) -I $(PROTOS) --nanopb_out=$(@D) --nanopb_opt=-q,-fwastelens.options $(CONTRACTS)
	cp src/* $(@D)

$(OUT)/bin: host/bin.c $(OUT)/library/wastelens.h
	$(CC) $(WARNINGS) $(CFLAGS) -I $(OUT)/library -o $@ $< $$(find $(OUT)/library -name '*.c') $(NANOPB_LIBS)
