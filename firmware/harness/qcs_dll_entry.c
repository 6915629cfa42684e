/* Windows calls this as it loads a DLL. The C library would supply it, but the decoder is linked without one. */
int DllMainCRTStartup(void *module, unsigned long reason, void *reserved)
{
    (void)module;
    (void)reason;
    (void)reserved;
    return 1;
}
