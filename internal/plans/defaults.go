package plans

import "github.com/autotune/autotune/profiles"

// A defaultCost is a term's nanoseconds on CPUs with vectors of 64 bytes, and with narrower ones.
type defaultCost struct{ wide, narrow float64 }

// coreCosts holds the costs that were measured on one microarchitecture, and that others must not be given.
var coreCosts = []struct {
	cores profiles.CPU
	costs map[string]defaultCost
}{
	{profiles.CPU{Arch: "amd64", Vendor: "AuthenticAMD", Family: 26}, map[string]defaultCost{ // Zen 5
		"winograd-add":           {0.002, 0.01}, // by default an addition costs as much as an FMA, so the identity is left to the tuner
		"spilled-sum":            {0.5, 0.01},
		"b-short-stride-miss-l3": {0.2, 0.57},
	}},
}

// defaultCostOf returns the cost of a term on a CPU.
func defaultCostOf(name string, cpu *profiles.CPU) defaultCost {
	for _, measured := range coreCosts {
		if cost, ok := measured.costs[name]; ok && measured.cores.SameCores(*cpu) {
			return cost
		}
	}
	return defaultCosts[name]
}

// defaultCosts holds the heuristic's nanoseconds for each term.
// The narrow ones come from an AMD Zen 4, and the wide ones lie between its fit and a Zen 5's. Two kinds
// are set higher, for plans that hold up elsewhere: stride misses and unprefetched results in L3, which an Intel
// server does not hide, and hand-offs and false sharing, which are dear between distant cores. The cost of a
// repeated byte is not measured: it stands for a fabric that carries about 500 GB/s to all cores together.
//
// To renew a column, run "autotune tune", with GODEBUG=cpu.avx512f=off for the narrow one. Replace each cost by the
// geometric mean of itself and the profile's, so that plans hold up on the earlier CPU too. Any change here makes
// "autotune check" report stored models as out of date.
var defaultCosts = map[string]defaultCost{
	"a-row-start-l2":                  {0.83, 0.93},
	"a-row-start-l3":                  {0.58, 1.1},
	"a-row-start-memory":              {13, 23},
	"a-set-conflict":                  {0.06, 0.038},
	"a-stride-miss-l2":                {0.056, 0.24},
	"a-stride-miss-l3":                {3, 0.46},
	"a-stride-miss-memory":            {5.1, 2.5},
	"a-stride-miss-prefetched-l2":     {0.51, 0.39},
	"a-stride-miss-prefetched-l3":     {2, 4},
	"a-stride-miss-prefetched-memory": {7.3, 4.1},
	"all-threads-byte-l3":             {0.00054, 0.0037},
	"all-threads-byte-memory":         {0.0035, 0.008},
	"assembly-call":                   {51, 36},
	"b-row-start-l2":                  {0.12, 0.72},
	"b-row-start-l3":                  {0.19, 0.42},
	"b-row-start-memory":              {5.4, 5.3},
	"b-set-conflict":                  {0.2, 0.2},
	"b-short-stride-miss-l2":          {0.043, 0.32},
	"b-short-stride-miss-l3":          {4, 0.57},
	"b-short-stride-miss-memory":      {7.4, 13},
	"b-stride-miss-l2":                {0.043, 0.32},
	"b-stride-miss-l3":                {4, 0.57},
	"b-stride-miss-lookahead-l2":      {0.1, 0.85},
	"b-stride-miss-lookahead-l3":      {0.3, 0.76},
	"b-stride-miss-lookahead-memory":  {0.3, 0.2},
	"b-stride-miss-memory":            {7.4, 13},
	"b-stride-miss-prefetched-l2":     {0.16, 0.46},
	"b-stride-miss-prefetched-l3":     {0.015, 0.039},
	"b-stride-miss-prefetched-memory": {0.55, 3.9},
	"block":                           {73, 44},
	"broadcast":                       {0.077, 0.055},
	"byte-l2":                         {0.0049, 0.0048},
	"byte-l3":                         {0.0077, 0.0038},
	"byte-memory":                     {0.029, 0.037},
	"c-byte-l2":                       {0.011, 0.011},
	"c-byte-l3":                       {0.00091, 0.00064},
	"c-byte-memory":                   {0.027, 0.032},
	"c-prefetch":                      {0.13, 0.16},
	"c-row-stream-l2":                 {0.0093, 0.027},
	"c-row-stream-l3":                 {0.3, 0.0065},
	"c-row-stream-memory":             {0.007, 0.014},
	"c-stride-miss-l2":                {3.5, 1.1},
	"c-stride-miss-l3":                {5, 0.12},
	"c-stride-miss-memory":            {9.4, 6.7},
	"c-unprefetched-byte-l2":          {0.00024, 0.0004},
	"c-unprefetched-byte-l3":          {0.005, 0.00033},
	"c-unprefetched-byte-memory":      {0.005, 0.004},
	"call":                            {200, 230},
	"carry":                           {0.44, 0.16},
	"cold-call":                       {2000, 2000},
	"copied-byte-l2":                  {0.0031, 0.0031},
	"copied-byte-l3":                  {0.0043, 0.0016},
	"copied-byte-memory":              {0.044, 0.055},
	"copied-row-l2":                   {1.5, 2.5},
	"copied-row-l3":                   {0.87, 1.2},
	"copied-row-memory":               {19, 7.2},
	"copy-row":                        {0.92, 0.46},
	"copy-vector":                     {1.5, 0.56},
	"decode-value":                    {0.09, 0.055},
	"dot-fma":                         {0.075, 0.025},
	"dot-load":                        {0.54, 0.22},
	"false-sharing":                   {8, 8},
	"fma":                             {0.27, 0.12},
	"fold":                            {0.95, 0.46},
	"half-fma":                        {0.22, 0.16},
	"hand-off":                        {1600, 1600},
	"load":                            {0.16, 0.066},
	"load-bound":                      {0.0012, 0.086},
	"lookahead-burst":                 {6, 2.5},
	"lookahead-line":                  {0.3, 0.001},
	"migrated-byte":                   {0.14, 0.05},
	"move-element":                    {1.3, 0.79},
	"multiply-iq4_nl":                 {4.6, 4.5},
	"multiply-iq4_xs":                 {4.3, 4.1},
	"multiply-mxfp4":                  {3.4, 2.7},
	"multiply-q2_k":                   {4.3, 3.5},
	"multiply-q3_k":                   {4.7, 2.8},
	"multiply-q4_0":                   {3.1, 2.4},
	"multiply-q4_1":                   {3.9, 2.1},
	"multiply-q4_k":                   {3.7, 2.7},
	"multiply-q5_0":                   {2.8, 2.7},
	"multiply-q5_1":                   {4, 3.1},
	"multiply-q5_k":                   {3.5, 2.5},
	"multiply-q6_k":                   {4.5, 4.6},
	"multiply-q8_0":                   {3, 4.2},
	"multiply-super-iq4_xs":           {3.7, 3.7},
	"multiply-super-q2_k":             {3.7, 2.8},
	"multiply-super-q3_k":             {4, 2.5},
	"multiply-super-q4_k":             {3.1, 2.2},
	"multiply-super-q5_k":             {3, 2.2},
	"multiply-super-q6_k":             {3.8, 4.1},
	"one-stream-byte-l2":              {0.001, 0.00058},
	"one-stream-byte-l3":              {0.0011, 0.001},
	"one-stream-byte-memory":          {0.0031, 0.0036},
	"pair-fma":                        {0.31, 0.36},
	"partial-chain":                   {150, 68},
	"partial-store":                   {0.93, 0.84},
	"partial-sum":                     {5.9, 2.9},
	"prefetch":                        {0.037, 0.037},
	"repeated-byte":                   {0.002, 0.002},
	"round-value":                     {0.56, 0.34},
	"scale-row":                       {25, 15},
	"scale-vector":                    {1.4, 0.8},
	"scratch-loan":                    {62, 120},
	"shared-block":                    {200, 180},
	"shared-copy-byte":                {0.099, 0.068},
	"shuffle":                         {0.2, 0.2},
	"spilled-byte-l2":                 {0.00018, 0.00041},
	"spilled-byte-l3":                 {0.0059, 0.0077},
	"spilled-byte-memory":             {0.081, 0.07},
	"spilled-sum":                     {0.01, 0.01},
	"split-load":                      {0.1, 0.15},
	"step":                            {0.088, 0.14},
	"store":                           {0.21, 0.049},
	"straggler":                       {0.0012, 0.0023},
	"task":                            {370, 160},
	"tile":                            {0.49, 4.1},
	"tlb-miss":                        {0.44, 0.14},
	"transpose-vector":                {2.5, 1.1},
	"transposed-byte-l2":              {0.00051, 0.00085},
	"transposed-byte-l3":              {0.00046, 0.001},
	"transposed-byte-memory":          {0.032, 0.045},
	"under-8-sums":                    {0.061, 0.025},
	"unpack-bf16":                     {0.042, 0.027},
	"unpack-f16":                      {0.094, 0.029},
	"unpack-f32":                      {0.1, 0.054},
	"unpack-iq4_nl":                   {3, 2.1},
	"unpack-iq4_xs":                   {3.5, 1.7},
	"unpack-mxfp4":                    {2.9, 1.1},
	"unpack-q2_k":                     {3.3, 1.7},
	"unpack-q3_k":                     {1.8, 1.6},
	"unpack-q4_0":                     {1.7, 0.61},
	"unpack-q4_1":                     {0.51, 1.9},
	"unpack-q4_k":                     {0.91, 0.82},
	"unpack-q5_0":                     {2, 2},
	"unpack-q5_1":                     {3.6, 1.5},
	"unpack-q5_k":                     {1.9, 2.4},
	"unpack-q6_k":                     {0.87, 1.5},
	"unpack-q8_0":                     {1.5, 0.38},
	"unpack-sfp":                      {0.14, 0.23},
	"unprefetched-byte-l2":            {3.7e-05, 7.4e-05},
	"unprefetched-byte-l3":            {0.0002, 0.00065},
	"unprefetched-byte-memory":        {0.0017, 0.003},
	"winograd-add":                    {0.27, 0.12},
	"worker":                          {110, 100},
}
