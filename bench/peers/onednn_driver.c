//go:build linux && cgo

// Drives oneDNN's matmul primitive through dlsym. The numbers are those of its version 3.

#include "onednn_driver.h"

#include <stddef.h>

#include "call.h"

enum { cpu_engine = 1, in_order = 1, any_layout = 1, type_bf16 = 2, type_f32 = 3, query_weights = 131 };
enum { source = 1, destination = 17, weights = 33 };

static void *const allocate = (void *)-1;

static void *library, *engine, *stream;
static int (*execute)(void *primitive, void *stream, int count, struct argument *arguments);

bool onednn_start(void *handle) {
	library = handle;
	execute = dlsym(library, "dnnl_primitive_execute");
	return dlsym(library, "dnnl_matmul_primitive_desc_create") &&
		!CALL(int, dnnl_engine_create, &engine, cpu_engine, (size_t)0) &&
		!CALL(int, dnnl_stream_create, &stream, engine, in_order);
}

// describe returns the descriptor of a tensor, leaving out its first skip dimensions.
static void *describe(struct tensor *t, int skip, bool any) {
	void *descriptor = NULL;
	int type = t->bf16 ? type_bf16 : type_f32;
	if (any)
		CALL(int, dnnl_memory_desc_create_with_tag, &descriptor, 3 - skip, t->sizes + skip, type, any_layout);
	else
		CALL(int, dnnl_memory_desc_create_with_strides, &descriptor, 3 - skip, t->sizes + skip, type, t->strides + skip);
	return descriptor;
}

static void *memory(void *descriptor, void *data) {
	void *m = NULL;
	CALL(int, dnnl_memory_create, &m, descriptor, engine, data);
	return m;
}

// reorder returns a copy of data in another layout.
static void *reorder(void *from, void *data, void *to) {
	void *plan = NULL, *primitive = NULL;
	struct argument arguments[] = {{source, memory(from, data)}, {destination, memory(to, allocate)}};
	if (!CALL(int, dnnl_reorder_primitive_desc_create, &plan, from, engine, to, engine, NULL) &&
		!CALL(int, dnnl_primitive_create, &primitive, plan))
		execute(primitive, stream, 2, arguments);
	CALL(int, dnnl_primitive_destroy, primitive);
	CALL(int, dnnl_primitive_desc_destroy, plan);
	CALL(int, dnnl_memory_destroy, arguments[0].memory);
	return arguments[1].memory;
}

bool matmul_build(struct matmul *m, struct tensor a, struct tensor b, struct tensor c, bool prepack) {
	int skip = c.sizes[0] == 1;
	void *of_a = describe(&a, skip, false), *of_b = describe(&b, skip, false), *of_c = describe(&c, skip, false);
	void *wanted = describe(&b, skip, prepack), *plan = NULL;
	bool built = !CALL(int, dnnl_matmul_primitive_desc_create, &plan, engine, of_a, wanted, NULL, of_c, NULL) &&
		!CALL(int, dnnl_primitive_create, &m->primitive, plan);
	if (built) {
		void *chosen = CALL(void *, dnnl_primitive_desc_query_md, plan, query_weights, 0);
		m->arguments[0] = (struct argument){source, memory(of_a, a.data)};
		m->arguments[1] = (struct argument){weights, prepack ? reorder(of_b, b.data, chosen) : memory(of_b, b.data)};
		m->arguments[2] = (struct argument){destination, memory(of_c, c.data)};
	}
	CALL(int, dnnl_primitive_desc_destroy, plan);
	void *descriptors[] = {of_a, of_b, of_c, wanted};
	for (int i = 0; i < 4; i++)
		CALL(int, dnnl_memory_desc_destroy, descriptors[i]);
	return built;
}

// A stream on the CPU runs a primitive before it returns, so there is nothing to wait for.
void matmul_run(struct matmul *m, long calls) {
	while (calls--)
		execute(m->primitive, stream, 3, m->arguments);
}

void matmul_free(struct matmul *m) {
	CALL(int, dnnl_primitive_destroy, m->primitive);
	for (int i = 0; i < 3; i++)
		CALL(int, dnnl_memory_destroy, m->arguments[i].memory);
	*m = (struct matmul){0};
}
