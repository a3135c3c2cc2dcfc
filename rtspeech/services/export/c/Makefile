# `make` builds the two libraries and ./example for @TARGET@. kernels/ holds the pipeline, already compiled.

ifneq ($(shell uname -m),@MACHINE@)
CROSS ?= @MACHINE@-linux-gnu-
EXAMPLE_LDFLAGS ?= -static
endif
ifeq ($(origin CC),default)
CC = $(CROSS)gcc
endif
ifeq ($(origin AR),default)
AR = $(CROSS)ar
endif
CFLAGS ?= -O2 -std=c11 -Wall -Wextra
PREFIX ?= /usr/local
OBJECTS = rts_name.o model.o @KERNELS@

all: example librts_name.a librts_name.so

example: example.c rts_name.h librts_name.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(EXAMPLE_LDFLAGS) -o $@ example.c librts_name.a -lm

librts_name.a: $(OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

librts_name.so: $(OBJECTS)
	$(CC) $(LDFLAGS) -shared -Wl,--no-undefined,-soname,$@ -o $@ $^ -lm

rts_name.o: rts_name.c rts_name.h
	$(CC) $(CFLAGS) -fno-math-errno -fPIC -c -o $@ $<

model.o: model.S @NAME@.model
	$(CC) -c -o $@ $<

install: all
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" rts_name.h
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" librts_name.a librts_name.so
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/rtspeech" @NAME@.model
	install -d "$(DESTDIR)$(PREFIX)/lib/pkgconfig"
	sed -e 's|^includedir=.*|includedir=$(PREFIX)/include|' -e 's|^libdir=.*|libdir=$(PREFIX)/lib|' rts_name.pc \
		> "$(DESTDIR)$(PREFIX)/lib/pkgconfig/rts_name.pc"

clean:
	$(RM) example librts_name.a librts_name.so rts_name.o model.o

.PHONY: all install clean
