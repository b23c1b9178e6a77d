/* ipmi_sim plug-in: answers DCMI Get Power Reading from the file `dcmi`, which holds the
 * present watts, the mean watts, and 1 if the measurement is active. */
#include <stdio.h>
#include <time.h>
#include <OpenIPMI/serv.h>
#include <OpenIPMI/mcserv.h>

static void put_le(unsigned char *at, unsigned long value, int bytes) {
    for (int i = 0; i < bytes; i++)
        at[i] = value >> (8 * i);
}

static void dcmi(lmc_data_t *mc, msg_t *msg, unsigned char *out, unsigned int *len, void *unused) {
    *len = 1;
    if (msg->cmd != 0x02) { out[0] = 0xc1; return; }     /* invalid command */
    if (msg->len != 4) { out[0] = 0xc7; return; }        /* bad length */
    if (msg->data[1] != 0x01) { out[0] = 0xcc; return; } /* mode 1 only */

    unsigned watts = 0, mean = 0, active = 0;
    FILE *file = fopen("dcmi", "r");
    if (file && fscanf(file, "%u %u %u", &watts, &mean, &active) != 3)
        active = 0;
    if (file)
        fclose(file);

    out[0] = 0x00;
    out[1] = 0xdc;
    for (int i = 0; i < 4; i++) /* current, minimum, maximum, average */
        put_le(out + 2 + 2 * i, i == 0 ? watts : mean, 2);
    put_le(out + 10, time(NULL), 4);
    put_le(out + 14, 1000, 4);
    out[18] = active ? 0x40 : 0x00;
    *len = 19;
}

int ipmi_sim_module_print_version(sys_data_t *sys, char *options) { return 0; }

int ipmi_sim_module_init(sys_data_t *sys, const char *options) {
    ipmi_emu_register_group_extension_handler(0xdc, dcmi, NULL);
    return 0;
}
