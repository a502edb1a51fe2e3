/* Classifies an image with the C API, and prints the best class. The model must take ImageNet's normalization.
 * Usage: classify MODEL.minnow IMAGE */
#include <minnow/minnow.h>
#include <stb/stb_image.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char* cause) {
    if (holds) return;
    fprintf(stderr, "error: %s\n", cause ? cause : minnow_last_error());
    exit(1);
}

static void check(minnow_status status) { require(status == MINNOW_OK, NULL); }

int main(int argc, char** argv) {
    require(argc == 3, "give a model and an image");
    minnow_interpreter* net = NULL;
    minnow_session* session = NULL;
    minnow_tensor* input = NULL;
    minnow_tensor* output = NULL;
    check(minnow_interpreter_create_from_file(argv[1], NULL, &net));
    check(minnow_session_create(net, NULL, &session));
    check(minnow_session_input(session, NULL, &input));
    check(minnow_session_output(session, NULL, &output));

    minnow_image frame = {.format = MINNOW_RGB};
    unsigned char* pixels = stbi_load(argv[2], &frame.width, &frame.height, NULL, 3);
    require(pixels != NULL, "cannot read the image");
    frame.planes[0] = pixels;
    const minnow_image_options options = {.mean = {123.7F, 116.3F, 103.5F}, .scale = {1 / 58.4F, 1 / 57.1F, 1 / 57.4F}};
    check(minnow_image_convert(&frame, NULL, &options, input, 0));
    check(minnow_session_run(session));

    const float* scores = minnow_tensor_data_as(output, MINNOW_FLOAT32);
    require(scores != NULL, NULL);
    size_t best = 0;
    for (size_t i = 0; i < minnow_tensor_bytes(output) / sizeof(float); ++i) best = scores[i] > scores[best] ? i : best;
    printf("class %zu\n", best);

    stbi_image_free(pixels);
    minnow_session_destroy(session);
    minnow_interpreter_destroy(net);
    return 0;
}
