package console_test

var callChecks = []check{}
