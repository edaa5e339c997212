package opjvm.dump;

/** The ways in which a dump can be unsound. */
public enum Fault {
    BAD_HEADER,
    TORN_RECORD,
    UNKNOWN_RECORD,
    /** The record's size is not that of its fields, padded with zeros to a multiple of 8. */
    MALFORMED_RECORD,
    RECORD_AFTER_CLOSE,
    NOT_UTF8,
    EMPTY_REGION,
    OVERLAP,
    UNLOAD_OF_NOTHING,
    LINES_FOR_NOTHING,
    SECOND_LINE_TABLE,
    LINES_OUT_OF_ORDER,
    LINE_OUTSIDE_REGION,
    /** opjitconv takes the last entry only as the end of the one before, so it has to lie at the code's end. */
    LINES_NOT_CLOSED;

    /** A fault, and the offset of the record that has it. */
    public record At(Fault fault, int offset) {}
}
