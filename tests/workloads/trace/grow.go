// Goroutines that recurse until their stacks have moved many times, and that change threads.
package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func descend(depth int) int {
	var pad [64]int
	pad[depth%64] = depth
	if depth == 0 {
		runtime.Gosched()
		runtime.GC()
		return 0
	}
	return descend(depth-1) + pad[depth%64]
}

func main() {
	sums := make(chan int)
	for i := 0; i < 4; i++ {
		go func() { sums <- descend(499) }()
	}
	fmt.Println(<-sums + <-sums + <-sums + <-sums)
}
