/** The JSON form of a type from @kubernetes/client-node, in which each `Date` is a string. */
export type Wire<T> = T extends Date ? string : T extends object ? { [Field in keyof T]: Wire<T[Field]> } : T;
