/* What hetcc puts before a file with regions. It includes nothing, so that it suits any program. */
union het_word { long i; float f; double d; const volatile void *p; };
struct het_region { const char *text; unsigned long bytes; long least_ns; unsigned small_calls; };
typedef int het_offload_t(unsigned, const char *, unsigned long, union het_word *, unsigned long);
extern char *het_getenv(const char *) __asm__("getenv");
extern int het_strcasecmp(const char *, const char *) __asm__("strcasecmp");
/* Weak, so that an object links even where these need -ldl and the linker is not hetcc. */
extern void *het_dlopen(const char *, int) __asm__("dlopen") __attribute__((weak));
extern void *het_dlsym(void *, const char *) __asm__("dlsym") __attribute__((weak));
extern int het_dprintf(int, const char *, ...) __asm__("dprintf");
extern int *het_errno(void) __asm__("__errno_location");

static const char *het_path(void) {
    const char *named = het_getenv("HET_LIBRARY");
    return named && *named ? named : HET_PATH;
}

static het_offload_t *het_load(void) {
    static het_offload_t *loaded;
    het_offload_t *offload = __atomic_load_n(&loaded, 2 /* acquire */);
    if (!offload && het_dlopen && het_dlsym) {
        void *library = het_dlopen(het_path(), 2 /* RTLD_NOW */);
        if (!library && !het_getenv("HET_LIBRARY")) library = het_dlopen("libhetmeter.so.0", 2);
        offload = library ? (het_offload_t *)het_dlsym(library, "hetmeter_offload") : 0;
        __atomic_store_n(&loaded, offload, 3 /* release */);
    }
    return offload;
}

/* Returns 1 if a device has run the region. Raises `least_ns`, below which the region does not even ask. */
static __attribute__((noinline)) int het_run(struct het_region *region, double ns, union het_word *words,
                                             unsigned long count) {
    static char has_warned;
    const int saved_errno = *het_errno();
    const char *device = het_getenv("HET_DEVICE");
    const int is_host = device && !het_strcasecmp(device, "host");
    const int is_named = het_getenv("HET_CAPTURE") || (device && *device && het_strcasecmp(device, "auto"));
    int is_done = 0;
    long least_ns = 0;
    if (is_host) {
        least_ns = 0x7fffffffffffffff;
    } else if (ns < HET_LEAST_NS
               && (!is_named || __atomic_add_fetch(&region->small_calls, 1, 0) > HET_SMALL_CALLS)) {
        least_ns = HET_LEAST_NS;
    } else if (het_load()) {
        is_done = het_load()(HET_VERSION, region->text, region->bytes, words, count);
    } else {
        least_ns = 0x7fffffffffffffff;
        if ((is_named || het_getenv("HET_TRACE")) && !__atomic_test_and_set(&has_warned, 0))
            het_dprintf(2, "hetcc: running on the host: cannot load %s; set HET_LIBRARY to libhetmeter.so\n", het_path());
    }
    if (least_ns) __atomic_store_n(&region->least_ns, least_ns, 0);
    *het_errno() = saved_errno;
    return is_done;
}
