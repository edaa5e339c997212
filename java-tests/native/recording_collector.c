/*
 * Stands in for VTune's collector. Every struct and number comes from Intel's jitprofiling.h.
 * Each call becomes a line in the file that COLLECTOR_RECORD names, with tabs between the fields:
 *
 *     KIND ID PARENT ADDRESS SIZE NAME SOURCE MODULE END:LINE END:LINE ...
 *
 * COLLECTOR_MODE=idle says that it is not sampling, and COLLECTOR_MODE=refusing fails every event.
 */
#include <jitprofiling.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *record;

static int mode_is(const char *name) {
    const char *mode = getenv("COLLECTOR_MODE");
    return mode && strcmp(mode, name) == 0;
}

static const char *text(const char *string) {
    return string ? string : "(null)";
}

#define PRINT(kind, event, parent, module)                                                                       \
    do {                                                                                                         \
        fprintf(record, "%s\t%u\t%u\t%ju\t%u\t%s\t%s\t%s\t", kind, (event)->method_id, parent,                   \
                (uintmax_t)(uintptr_t)(event)->method_load_address, (event)->method_size,                        \
                text((event)->method_name), text((event)->source_file_name), text(module));                      \
        for (unsigned i = 0; i < (event)->line_number_size; i++) {                                               \
            fprintf(record, "%u:%u ", (event)->line_number_table[i].Offset,                                      \
                    (event)->line_number_table[i].LineNumber);                                                   \
        }                                                                                                        \
        fputc('\n', record);                                                                                     \
    } while (0)

unsigned Initialize(void) {
    record = fopen(getenv("COLLECTOR_RECORD"), "ae");
    fputs("initialize\n", record);
    fflush(record);
    return mode_is("idle") ? iJIT_NOTHING_RUNNING : iJIT_SAMPLING_ON;
}

unsigned NotifyEvent(unsigned type, void *data) {
    static atomic_int callers;
    if (atomic_fetch_add(&callers, 1) != 0) {
        fputs("two calls at once\n", record);
    }
    if (type == iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2) {
        iJIT_Method_Load_V2 *load = data;
        PRINT("load", load, 0, load->module_name);
    } else if (type == iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED) {
        iJIT_Method_Inline_Load *load = data;
        PRINT("inline", load, load->parent_method_id, NULL);
    } else if (type == iJVM_EVENT_TYPE_METHOD_UNLOAD_START) {
        PRINT("unload", (iJIT_Method_Load *)data, 0, NULL);
    } else if (type == iJVM_EVENT_TYPE_SHUTDOWN && !data) {
        fputs("shutdown\n", record);
    } else {
        fprintf(record, "unexpected event %u\n", type);
    }
    fflush(record);
    atomic_fetch_sub(&callers, 1);
    return !mode_is("refusing");
}
