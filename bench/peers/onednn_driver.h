#include <stdbool.h>
#include <stdint.h>

// A tensor is a batch of matrices in the caller's memory. Strides count elements.
struct tensor {
	int64_t sizes[3], strides[3];
	bool bf16; // otherwise float32
	void *data;
};

// A matmul is a primitive with its arguments. It starts as all zeros.
struct matmul {
	void *primitive;
	struct argument { int role; void *memory; } arguments[3];
};

// onednn_start makes the engine and the stream, which last as long as the process.
bool onednn_start(void *handle);

// matmul_build creates the primitive for c = a·b. With prepack, it uses a copy of b in the layout
// that it likes best. It fails if oneDNN has no implementation for this CPU.
bool matmul_build(struct matmul *m, struct tensor a, struct tensor b, struct tensor c, bool prepack);
void matmul_run(struct matmul *m, long calls);
void matmul_free(struct matmul *m);
