package shop
fun price(x: Long): Long = stir(x, 2000)

/** Runs so many rounds of everything, prints "ready", and then stirs until its standard input ends. */
fun main(args: Array<String>) {
    var x = 1L
    repeat(args[0].toInt()) { x = copied.applyAsLong(calls(price(x))) }
    println("ready")
    val reader = Thread { System.`in`.read() }.apply { start() }
    while (reader.isAlive) x = price(x)
    println(x)
}
