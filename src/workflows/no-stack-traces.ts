// For the Call Stack tab, the SDK captures and source-maps a stack trace for every promise that a workflow makes. That
// shows in every step, and the details, which that tab gets instead, say more.
// Only the package's own bundle loads this file.
Error.stackTraceLimit = 0;
