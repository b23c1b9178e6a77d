/* Stands in for the kernel's IPMI driver, by its own header: a BMC that knows only DCMI power. */
#include <linux/ioctl.h>
#include <linux/ipmi.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct ipmi_req asked;
static int asks_for_power;

int ioctl(int fd, unsigned long request, void *argument) {
    static const unsigned char power[19] = {0, 0xdc, 0x5a, 0x01, [18] = 0x40}, unknown[] = {0xc1};
    if (request == IPMICTL_SEND_COMMAND) {
        asked = *(struct ipmi_req *)argument;
        asks_for_power = ((struct ipmi_addr *)asked.addr)->addr_type == IPMI_SYSTEM_INTERFACE_ADDR_TYPE &&
                         asked.msg.netfn == 0x2c && asked.msg.cmd == 2 && asked.msg.data[0] == 0xdc;
        return 0;
    }
    if (request == IPMICTL_RECEIVE_MSG_TRUNC) {
        struct ipmi_recv *reply = argument;
        reply->recv_type = IPMI_RESPONSE_RECV_TYPE;
        reply->msgid = asked.msgid;
        reply->msg.netfn = asked.msg.netfn + 1;
        reply->msg.cmd = asked.msg.cmd;
        reply->msg.data_len = asks_for_power ? sizeof power : sizeof unknown;
        memcpy(reply->msg.data, asks_for_power ? power : unknown, reply->msg.data_len);
        return 0;
    }
    return syscall(SYS_ioctl, fd, request, argument);
}
