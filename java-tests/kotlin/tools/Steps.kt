@file:JvmName("Stepping")
package tools

fun leaf(x: Long): Long = x * 31 + 7

inline fun inner(x: Long): Long =
    leaf(x)

inline fun outer(x: Long): Long {
    val y = leaf(x)
    return inner(y)
}

inline fun around(x: Long, work: (Long) -> Long): Long {
    val y = leaf(x)
    return work(y)
}

inline fun later(crossinline work: (Long) -> Long) = object : java.util.function.LongUnaryOperator {
    override fun applyAsLong(x: Long): Long {
        val y = leaf(x)
        return work(y)
    }
}
