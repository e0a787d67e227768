package main

// void enter_c(void);
// void call_back(void);
// void start_thread(void);
import "C"

func init() {
	parts["c"] = callC
	parts["callback"] = callThroughC
	parts["thread"] = func() { C.start_thread() }
}

//go:noinline
func callC() { C.enter_c() }

// A new goroutine has a small stack, which the callback makes the runtime move.
//
//go:noinline
func callThroughC() {
	done := make(chan bool)
	go outerGo(done)
	<-done
}

//go:noinline
func outerGo(done chan bool) {
	C.call_back()
	done <- true
}

//export innerGo
func innerGo() {
	sink += descend(200)
	callLeaves()
	callC()
}
