// For the Call Stack tab, the SDK captures and source-maps a stack trace for every promise that a workflow makes, which
// slows every step. That tab shows the more useful details instead. Only the package's own bundle loads this file.
Error.stackTraceLimit = 0;
