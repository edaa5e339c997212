package shop

import tools.*

inline fun near(x: Long): Long =
    leaf(x)

fun calls(seed: Long): Long {
    var x = leaf(seed)
    x = near(x)
    x = outer(x)
    x = around(x) {
        val y = leaf(it)
        inner(y)
    }
    return x.let { leaf(it) }
}

val copied = later {
    val y = leaf(it)
    near(y)
}
