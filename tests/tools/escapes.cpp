// The C++ half of escapes.c.
#include <stdexcept>

extern "C" void throw_exception()
{
    throw std::runtime_error("from MPI");
}

extern "C" bool catches_exception(void (*call)())
{
    try {
        call();
    } catch (const std::runtime_error &) {
        return true;
    }
    return false;
}
