/* Prints where the CPython whose headers it is compiled with keeps what the profiler reads. */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s %zu\n", #name, (size_t)(value))
#define FIELD(name, type, field) SHOW(name, offsetof(type, field))

int main(void)
{
	FIELD(main_interpreter, _PyRuntimeState, interpreters.main);
	FIELD(next_thread, PyThreadState, next);
	FIELD(thread_id, PyThreadState, thread_id);
	FIELD(file, PyCodeObject, co_filename);
	FIELD(first_line, PyCodeObject, co_firstlineno);
	SHOW(ascii_text, sizeof(PyASCIIObject));
	SHOW(wide_text, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION < 10
	FIELD(lines, PyCodeObject, co_lnotab);
#else
	FIELD(lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION < 11
	FIELD(first_thread, PyInterpreterState, tstate_head);
	FIELD(thread_frame, PyThreadState, frame);
	FIELD(caller, PyFrameObject, f_back);
	FIELD(code, PyFrameObject, f_code);
	FIELD(instruction, PyFrameObject, f_lasti);
	FIELD(name, PyCodeObject, co_name);
#else
	FIELD(first_thread, PyInterpreterState, threads.head);
	FIELD(caller, _PyInterpreterFrame, previous);
	FIELD(owner, _PyInterpreterFrame, owner);
	FIELD(name, PyCodeObject, co_qualname);
	FIELD(bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	FIELD(thread_frame, PyThreadState, cframe);
	FIELD(call_frame, _PyCFrame, current_frame);
	FIELD(outer_call, _PyCFrame, previous);
	FIELD(code, _PyInterpreterFrame, f_code);
	FIELD(instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION == 13
	FIELD(thread_frame, PyThreadState, current_frame);
	FIELD(code, _PyInterpreterFrame, f_executable);
	FIELD(instruction, _PyInterpreterFrame, instr_ptr);
#endif
	return 0;
}
