// Package wire is the contract between a host and a plugin process: how the
// process is started, and the frames that carry records. Plugin authors never
// need it.
//
// A frame is a header, the records' bodies, and a table with one descriptor for
// each record. Integers are little-endian; positions count from the frame's start.
//
//	header
//	 0  "KMF", then the version, 1
//	 4  u16  size of the header (24 or more)
//	 6  u16  width of a descriptor
//	 8  u32  flags
//	12  u32  number of descriptors
//	16  u32  position of the table
//	20  u32  size of the frame
//
//	request descriptor (56 bytes or more)   reply descriptor (32 bytes or more)
//	 0  u32  flags                           0  u32  flags
//	 4  u32  position of the body            4  u32  position of the body
//	 8  i32  key length                      8  i32  key length
//	12  i32  value length                   12  i32  value length
//	16  i32  number of headers              16  i32  number of headers
//	20  i32  partition                      20  u32  index in the request
//	24  i64  offset                         24  u32  action
//	32  i64  timestamp in ms, or -1         28  u32  length of the text
//	40  u32  position of the origin's topic
//	44  u32  position of the current topic
//	48  u32  schema handle of the key
//	52  u32  schema handle of the value
//
// A body is the key, the value, then each header as an i32 name length, an i32
// value length, the name and the value. A length of -1 is null. In a reply, a
// length or number of -2 means "as in the request", and the body ends with the
// text: the new topic of a replaced record, if any, or why the record failed.
// A topic in a request is a u32 length and the name. A schema handle stands for a
// [Schema] that came with this call or an earlier one; 0 means none.
//
// A reply lists only the records that were replaced, dropped or failed, by rising
// index, and their bodies follow one another without overlap.
//
// The format grows in two ways. Headers and descriptors may get wider: a reader
// skips what lies beyond the fields that it knows. A change that a reader must
// understand sets a flag: a reader refuses any flag that it does not know. No
// flag is defined in this version.
package wire
