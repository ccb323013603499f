#include <stdbool.h>

// A product is a planned graph of one multiplication. It starts as all zeros.
struct product {
	void *context, *buffers[3], *plan;
	int (*compute)(void *backend, void *plan);
};

// backend_score says how well a build of the CPU backend suits this machine; 0 means not at all.
int backend_score(void *handle);
// backend_start selects a build, and starts threads that last as long as the process.
void backend_start(void *handle, int threads);
// ik_start is backend_start for the ggml of ik_llama.cpp, which has one library and only the plain buffer type.
void ik_start(void *handle, int threads);

// buffer_type returns the plain buffer type for 0, then those that repack weights, and then NULL.
void *buffer_type(int index);

// product_build plans c = a·wᵀ, where w is a copy of raw in a buffer type. It fails if that does not
// take the weights. With ik_repack, ik_llama.cpp then repacks the copy.
bool product_build(struct product *p, void *kind, bool ik_repack, int type, long m, long n, long k, void *a, void *raw, void *c);
void product_run(struct product *p, long calls);
void product_free(struct product *p);
