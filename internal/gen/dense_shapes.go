package main

// These are the tiles for the caller's own matrices.
var (
	avx512Dense = []family{
		{form: outer, format: f32, shapes: []shape{{6, 64}, {8, 48}, {12, 32}, {16, 16}, {2, 128}, {5, 80}, {4, 96}, {3, 128}, {14, 32}}},
		{form: outer, format: f64, shapes: []shape{{6, 32}, {8, 24}, {12, 16}, {16, 8}, {2, 64}, {5, 40}, {4, 48}, {3, 64}, {14, 16}}},
		{form: dot, format: f32, shapes: []shape{{4, 4}, {4, 1}, {2, 1}, {6, 4}, {4, 6}, {8, 3}}},
		{form: dot, format: f64, shapes: []shape{{4, 4}, {4, 1}, {2, 1}, {6, 4}, {4, 6}, {8, 3}}},
	}
	avx2Dense = []family{
		{form: outer, format: f32, shapes: []shape{{6, 16}, {4, 24}, {3, 32}, {2, 48}, {1, 64}, {8, 8}}},
		{form: outer, format: f64, shapes: []shape{{6, 8}, {4, 12}, {3, 16}, {2, 24}, {1, 32}, {8, 4}}},
		{form: dot, format: f32, shapes: []shape{{3, 2}, {2, 3}, {2, 1}, {4, 1}, {6, 1}}},
		{form: dot, format: f64, shapes: []shape{{3, 2}, {2, 3}, {2, 1}, {4, 1}, {6, 1}}},
	}
	neonDense = []family{
		{form: outer, format: f32, shapes: []shape{{6, 16}, {8, 12}, {5, 20}, {4, 24}, {12, 8}, {2, 32}}},
		{form: outer, format: f64, shapes: []shape{{6, 8}, {8, 6}, {5, 10}, {4, 12}, {12, 4}, {2, 16}}},
		{form: dot, format: f32, shapes: []shape{{3, 2}, {2, 3}, {2, 1}, {4, 1}}},
		{form: dot, format: f64, shapes: []shape{{3, 2}, {2, 3}, {2, 1}, {4, 1}}},
	}
)
