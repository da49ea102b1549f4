// Prints the files that are loaded with an entry.
require(process.argv[2]);
console.log(JSON.stringify(Object.keys(require.cache)));
