AC_DEFUN([PG_FFI], [PG_OPTIONAL([ffi], [FFI], [ffi.h], [ffi], [ffi_prep_closure_loc],
    [libpg's own ops on MPI], [libffi-dev])])
