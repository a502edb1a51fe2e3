// The addition to prelude.glsl for kernels that use cooperative matrices (tensor cores). The kernel's variant defines
// MATRIX_M, MATRIX_N and MATRIX_K.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

#define SUBGROUP int(gl_SubgroupID)
#define LeftMatrix coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define RightMatrix coopmat<float16_t, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define AccumulatorMatrix coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define getMatrix(matrix, index, stride) coopMatLoad(matrix, scratch, index, stride, gl_CooperativeMatrixLayoutRowMajor)
#define putMatrix(matrix, index, stride) coopMatStore(matrix, scratch, index, stride, gl_CooperativeMatrixLayoutRowMajor)
