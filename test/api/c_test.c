/* The header is C, and the shared library exports what it declares. */
#include <minnow/minnow.h>
#include <stdio.h>
#include <string.h>

static int expect(int holds, const char* claim) {
    if (!holds) printf("failed: %s (last error: %s)\n", claim, minnow_last_error());
    return !holds;
}
#define EXPECT(claim) failures += expect(claim, #claim)

int main(void) {
    int failures = 0;
    minnow_interpreter* interpreter = NULL;
    EXPECT(minnow_interpreter_create_from_buffer("text", 4, NULL, &interpreter) == MINNOW_INVALID_MODEL);
    EXPECT(interpreter == NULL);
    EXPECT(strstr(minnow_last_error(), "not a .minnow file") != NULL);
    EXPECT(minnow_session_run(NULL) == MINNOW_INVALID_ARGUMENT);

    const int64_t sizes[] = {2, 3};
    minnow_tensor* tensor = NULL;
    EXPECT(minnow_tensor_create(MINNOW_INT16, sizes, 2, &tensor) == MINNOW_OK);
    EXPECT(minnow_tensor_bytes(tensor) == 12);
    minnow_tensor_destroy(tensor);

    minnow_devices* devices = NULL;
    EXPECT(minnow_devices_create(&devices) == MINNOW_OK);
    EXPECT(minnow_devices_get(devices, 0)->backend == MINNOW_CPU);
    minnow_devices_destroy(devices);
    return failures;
}
