//go:build linux && cgo

// Drives ggml through dlsym. Its objects stay opaque.

#include "ggml_driver.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "call.h"

static void *library, *backend;

int backend_score(void *handle) {
	int (*score)(void) = dlsym(handle, "ggml_backend_score");
	return score ? score() : 1; // A build for one CPU has no score.
}

// offer_repacking lists the repack buffer type if the build has it but lists none, as ollama's does.
// ggml multiplies repacked weights only for a type in that list, which is a C++ vector of pointers.
static void offer_repacking(void) {
	struct vector { void **begin, **end, **limit; };
	struct vector *(*listed)(void) = dlsym(library, "_Z39ggml_backend_cpu_get_extra_buffer_typesv");
	void *(*repack)(void) = dlsym(library, "_Z35ggml_backend_cpu_repack_buffer_typev");
	if (!listed || !repack || listed()->begin != listed()->end)
		return;
	void **types = malloc(sizeof *types);
	types[0] = repack();
	*listed() = (struct vector){types, types + 1, types + 1};
}

static void log_warnings(int level, const char *text, void *unused) {
	enum { warning = 3, error = 4 };
	if (level == warning || level == error)
		fputs(text, stderr);
}

void backend_start(void *handle, int threads) {
	static uint64_t pool_parameters[512]; // Several times the size that ggml needs.
	library = handle;
	CALL(void, ggml_log_set, log_warnings, NULL);
	offer_repacking();
	backend = CALL(void *, ggml_backend_cpu_init);
	CALL(void, ggml_threadpool_params_init, pool_parameters, threads);
	CALL(void, ggml_backend_cpu_set_n_threads, backend, threads);
	CALL(void, ggml_backend_cpu_set_threadpool, backend, CALL(void *, ggml_threadpool_new, pool_parameters));
}

void ik_start(void *handle, int threads) {
	library = handle;
	backend = CALL(void *, ggml_backend_cpu_init);
	CALL(void, ggml_backend_cpu_set_n_threads, backend, threads);
}

void *buffer_type(int index) {
	if (index == 0)
		return CALL(void *, ggml_backend_cpu_buffer_type);
	void **(*extra)(void *) = CALL(void *, ggml_backend_reg_get_proc_address,
		CALL(void *, ggml_backend_cpu_reg), "ggml_backend_dev_get_extra_bufts");
	return extra(CALL(void *, ggml_backend_get_device, backend))[index - 1];
}

// place puts a tensor on the caller's memory, and returns the buffer that stands for it.
static void *place(void *tensor, void *data) {
	void *buffer = CALL(void *, ggml_backend_cpu_buffer_from_ptr, data, CALL(size_t, ggml_nbytes, tensor));
	CALL(int, ggml_backend_tensor_alloc, buffer, tensor, data);
	return buffer;
}

bool product_build(struct product *p, void *kind, bool ik_repack, int type, long m, long n, long k, void *a, void *raw, void *c) {
	struct { size_t size; void *memory; bool descriptors_only; } parameters = {1 << 20, NULL, true};
	p->context = CALL(void *, ggml_init, parameters);
	void *weights = CALL(void *, ggml_new_tensor_2d, p->context, type, (int64_t)k, (int64_t)n);
	void *input = CALL(void *, ggml_new_tensor_2d, p->context, 0, (int64_t)k, (int64_t)m);
	void *output = CALL(void *, ggml_mul_mat, p->context, weights, input);

	size_t size = CALL(size_t, ggml_backend_buft_get_alloc_size, kind, weights);
	p->buffers[0] = CALL(void *, ggml_backend_buft_alloc_buffer, kind, size);
	void *base = CALL(void *, ggml_backend_buffer_get_base, p->buffers[0]);
	// Each library keeps its own copy of the weights, and ours may ask for huge pages.
	madvise((void *)((uintptr_t)base & -4096), size, MADV_HUGEPAGE);
	CALL(int, ggml_backend_tensor_alloc, p->buffers[0], weights, base);
	p->buffers[1] = place(input, a);
	p->buffers[2] = place(output, c);
	if (!CALL(bool, ggml_backend_supports_op, backend, output))
		return false;
	CALL(void, ggml_backend_tensor_set, weights, raw, (size_t)0, CALL(size_t, ggml_nbytes, weights));
	if (ik_repack)
		CALL(void, iqk_repack_tensor, weights);

	void *graph = CALL(void *, ggml_new_graph, p->context);
	CALL(void, ggml_build_forward_expand, graph, output);
	p->plan = CALL(void *, ggml_backend_graph_plan_create, backend, graph);
	p->compute = dlsym(library, "ggml_backend_graph_plan_compute");
	return true;
}

void product_run(struct product *p, long calls) {
	while (calls--)
		p->compute(backend, p->plan);
}

void product_free(struct product *p) {
	if (p->plan)
		CALL(void, ggml_backend_graph_plan_free, backend, p->plan);
	for (int i = 0; i < 3; i++)
		CALL(void, ggml_backend_buffer_free, p->buffers[i]);
	CALL(void, ggml_free, p->context);
	*p = (struct product){0};
}
