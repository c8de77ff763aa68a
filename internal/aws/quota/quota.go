// Package quota holds the limits of AWS that packages of different layers share.
package quota

// StatementBytes is the length of the longest statement that Athena takes.
const StatementBytes = 262144
