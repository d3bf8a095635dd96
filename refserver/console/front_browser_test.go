package console_test

var frontChecks = []check{}
