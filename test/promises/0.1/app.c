/* Sums three frames in a session's state, resets it, and asks for what is not there. */
#include <minnow/minnow.h>
#include <stdio.h>
#include <stdlib.h>

static void check(minnow_status status) {
    if (status == MINNOW_OK) return;
    fprintf(stderr, "error: %s\n", minnow_last_error());
    exit(1);
}

static void sum(minnow_session* session, int frames) {
    minnow_tensor* y = NULL;
    for (int i = 0; i < frames; ++i) check(minnow_session_run(session));
    check(minnow_session_output(session, "y", &y));
    const float* sums = minnow_tensor_data_as(y, MINNOW_FLOAT32);
    printf("%g %g %g\n", sums[0], sums[1], sums[2]);
}

int main(int argc, char** argv) {
    const minnow_limits limits = {.nodes = 10};
    minnow_interpreter* net = NULL;
    check(minnow_interpreter_create_from_file(argv[argc - 1], &limits, &net));
    printf("%s %s %s\n", minnow_interpreter_input(net, 0)->name, minnow_interpreter_input(net, 1)->name,
           minnow_interpreter_output(net, 0)->name);

    const minnow_backend backends[] = {MINNOW_VULKAN, MINNOW_CPU};
    const int64_t shape[] = {3};
    minnow_config* config = NULL;
    check(minnow_config_create(&config));
    check(minnow_config_set_backends(config, backends, 2));
    check(minnow_config_set_threads(config, 2));
    check(minnow_config_set_precision(config, MINNOW_PRECISION_HIGH));
    check(minnow_config_set_tuning(config, MINNOW_TUNING_NONE));
    check(minnow_config_set_shape(config, "x", shape, 1));
    check(minnow_config_add_state(config, "total", "y"));
    minnow_session* session = NULL;
    check(minnow_session_create(net, config, &session));
    minnow_config_destroy(config);
    minnow_interpreter_destroy(net);

    float frame[] = {1, 2, 3};
    minnow_tensor* x = NULL;
    check(minnow_session_input(session, "x", &x));
    check(minnow_tensor_bind_memory(x, frame, sizeof frame));
    sum(session, 3);
    check(minnow_session_reset_state(session));
    check(minnow_session_trim(session));
    sum(session, 1);
    if (minnow_session_input(session, "z", &x) == MINNOW_INVALID_ARGUMENT) puts("refused");
    minnow_session_destroy(session);
    return 0;
}
