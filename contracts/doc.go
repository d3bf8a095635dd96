// Package contracts defines what crosses a wire between Qilbee's clients,
// servers and executors: types, states, error codes and limits. It does no I/O.
//
// Labels such as I3 or R1 name the guarantees in docs/guarantees.md.
package contracts
