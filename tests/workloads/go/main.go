// Runs each of the named parts for a moment. Their stacks pass through the runtime's switches.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink int

var parts = map[string]func(){
	"leaf": callLeaves, "inlined": priceBasket, "clock": readClock, "callers": listCallers,
	"grow": growStack, "signal": signalSelf, "preempt": preempt, "fault": fault, "spawn": spawn,
}

//go:noinline
func frameless(i int) int { return i * i }

//go:noinline
func withFrame(i int) int { return frameless(i) + 1 }

//go:noinline
func callLeaves() {
	for i := 0; i < 100000; i++ {
		sink += withFrame(i)
	}
}

func roundCents(i int) {
	sink = (sink + i*i) % (i + 1000003) // the hot line
}

func addTax(i int) { roundCents(i + 1) }

//go:noinline
func priceBasket() {
	for i := 0; i < 100000; i++ {
		addTax(i)
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// The runtime does this on the system stack.
//
//go:noinline
func listCallers() {
	var callers [16]uintptr
	for i := 0; i < 1000; i++ {
		sink += runtime.Callers(0, callers[:])
	}
}

// A program that is not there fails in the child, which until then shares the parent's stack.
//
//go:noinline
func spawn() {
	_, _ = syscall.ForkExec("/nonexistent", nil, nil)
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func growStack() {
	done := make(chan int)
	for i := 0; i < 100; i++ {
		go func() { done <- descend(1000) }()
		<-done
	}
}

//go:noinline
func signalSelf() {
	for i := 0; i < 1000; i++ {
		_ = syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGWINCH)
	}
}

//go:noinline
func spin(stop *bool) {
	for !*stop {
	}
}

// The runtime interrupts a loop without calls to stop the world.
//
//go:noinline
func preempt() {
	stop, statistics := new(bool), runtime.MemStats{}
	go spin(stop)
	for i := 0; i < 100; i++ {
		runtime.ReadMemStats(&statistics)
	}
	*stop = true
}

//go:noinline
func load(pointer *int) int { return *pointer }

//go:noinline
func fault() {
	defer func() {
		_ = recover()
		callLeaves()
	}()
	sink += load(nil)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	for _, name := range os.Args[1:] {
		for end := cpuTime() + 250*time.Millisecond; cpuTime() < end; {
			parts[name]()
		}
	}
}
