// What Rust's standard library takes from Microsoft's C runtime, and MinGW's lacks.

// The compiler refers to this wherever it uses floating point.
int _fltused;

// A panic is a C++ exception, whose type's descriptor points to this table. Nothing calls through it.
void *type_info_methods[2] __asm__("\"??_7type_info@@6B@\"");

// MinGW has the same stack probe under another name.
__asm__(".text\n.globl __chkstk\n__chkstk: jmp ___chkstk_ms");
