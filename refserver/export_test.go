package refserver

// BackgroundWork is for the test that its kinds of record exist.
var BackgroundWork = backgroundWork
