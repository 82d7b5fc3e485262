// A Windows program that runs the Linux program PROGRAM, under Wine. It stands in for Clang, g++ and the code
// generator, of which there are no builds for Windows here. Wine would start one without its streams or its status, so
// this makes Linux's system calls itself.
#include <string.h>
#include <windows.h>

enum { READ = 0, WRITE = 1, CLOSE = 3, DUP2 = 33, FORK = 57, EXECVE = 59, EXIT = 60, WAIT4 = 61, PIPE2 = 293 };
enum { CLOSE_ON_EXEC = 02000000 };

static long long call(long long number, long long first, long long second, long long third) {
    register long long fourth __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}

static int pipes[3][2];

static DWORD WINAPI relay(void* number) {
    int stream = (int)(intptr_t)number;
    HANDLE handle = GetStdHandle(STD_INPUT_HANDLE - stream);
    char buffer[4096];
    DWORD count;
    if (stream == 0) {
        while (ReadFile(handle, buffer, sizeof buffer, &count, NULL) && count)
            call(WRITE, pipes[0][1], (intptr_t)buffer, count);
        return call(CLOSE, pipes[0][1], 0, 0);
    }
    for (long long got; (got = call(READ, pipes[stream][0], (intptr_t)buffer, sizeof buffer)) > 0;)
        WriteFile(handle, buffer, got, &count, NULL);
    return 0;
}

// Wine shows Linux's files as drive Z.
static void translate(char* word) {
    char* drive = strstr(word, "Z:\\");
    if (!drive) return;
    memmove(drive, drive + 2, strlen(drive + 1));
    while ((drive = strchr(drive, '\\'))) *drive = '/';
}

int main(int count, char** words) {
    words[0] = PROGRAM;
    for (int at = 1; at < count; at++) translate(words[at]);
    for (int stream = 0; stream < 3; stream++) call(PIPE2, (intptr_t)pipes[stream], CLOSE_ON_EXEC, 0);
    char* variables[] = {"PATH=/usr/bin:/bin", NULL};
    long long child = call(FORK, 0, 0, 0);
    if (child == 0) {
        for (int stream = 0; stream < 3; stream++) call(DUP2, pipes[stream][stream > 0], stream, 0);
        call(EXECVE, (intptr_t)words[0], (intptr_t)words, (intptr_t)variables);
        call(EXIT, 127, 0, 0);
    }
    HANDLE threads[3];
    for (int stream = 0; stream < 3; stream++) {
        call(CLOSE, pipes[stream][stream > 0], 0, 0);
        threads[stream] = CreateThread(NULL, 0, relay, (void*)(intptr_t)stream, 0, NULL);
    }
    WaitForMultipleObjects(2, threads + 1, TRUE, INFINITE);
    int status = -1;
    call(WAIT4, child, (intptr_t)&status, 0);
    ExitProcess(status & 0xff ? 128 : status >> 8);
}
