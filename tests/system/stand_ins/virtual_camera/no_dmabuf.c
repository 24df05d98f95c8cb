/* Lets libcamera's virtual camera use plain shared memory on a kernel without dma-buf. */
#define _GNU_SOURCE
#include <linux/dma-buf.h>
#include <linux/udmabuf.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int descriptor, unsigned long request, void *argument)
{
    if ((unsigned)request == UDMABUF_CREATE)
        return dup(((struct udmabuf_create *)argument)->memfd);
    if ((unsigned)request == DMA_BUF_IOCTL_SYNC)
        return 0;
    return syscall(SYS_ioctl, descriptor, request, argument);
}
