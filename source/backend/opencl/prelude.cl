// What makes OpenCL C speak the kernels' language. vulkan/prelude.glsl does the same for GLSL.

#define vec4 float4

#define GROUP ((int)get_group_id(0))
#define THREAD_X ((int)get_local_id(0))
#define THREAD_Y ((int)get_local_id(1))
#define THREAD_Z ((int)get_local_id(2))
#define SIZE_X ((int)get_local_size(0))
#define SIZE_Y ((int)get_local_size(1))
#define SIZE_Z ((int)get_local_size(2))
#define synchronize() barrier(CLK_LOCAL_MEM_FENCE)
#define UNROLL _Pragma("unroll")
#define UNROLL_SOME _Pragma("unroll 4")

#define readFloat(binding, index) ((const __global float*)binding)[index]
#define readVector(binding, index) binding[index]
#define writeFloat(binding, index, value) ((__global float*)binding##_out)[index] = value
#define writeVector(binding, index, value) binding##_out[index] = value

#ifdef __IMAGE_SUPPORT__
__constant sampler_t kSampler = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
#define readTexel(binding, x, y) read_imagef(binding, kSampler, (int2)(x, y))
#define writeTexel(binding, x, y, value) write_imagef(binding##_out, (int2)(x, y), value)
#endif

#define splat(x) ((float4)(x))
#define real(x) ((float4)((float)(x)))
#define vectorOf(x, y, z, w) ((float4)(x, y, z, w))
#define toFloat(x) ((float)(x))
#define floatFromBits(bits) as_float(bits)

int divideUp(int a, int b) { return (a + b - 1) / b; }
float laneOf(vec4 v, int lane) { return lane == 0 ? v.x : lane == 1 ? v.y : lane == 2 ? v.z : v.w; }

#define power pow

vec4 ifLess(vec4 x, vec4 y, vec4 yes, vec4 no) { return x < y ? yes : no; }
vec4 ifEqual(vec4 x, vec4 y, vec4 yes, vec4 no) { return x == y ? yes : no; }
vec4 minimum(vec4 x, vec4 y) { return y != y ? y : y < x ? y : x; }
vec4 maximum(vec4 x, vec4 y) { return y != y ? y : y > x ? y : x; }
