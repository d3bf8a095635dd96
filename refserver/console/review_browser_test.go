package console_test

var reviewChecks = []check{}
