import java.util.Locale;
import java.util.function.BinaryOperator;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/** The Java twin of each Python expression that the cases use. */
class Expressions {
    static Predicate<String> predicate(String python) {
        return switch (python) {
            case "value is None or value[0] != 'b'" -> value -> value == null || value.charAt(0) != 'b';
            default -> throw unknown(python);
        };
    }

    static UnaryOperator<String> ofValue(String python) {
        return switch (python) {
            case "None if value is None or value[0] == 'x' else value[0]" ->
                value -> value == null || value.charAt(0) == 'x' ? null : value.substring(0, 1);
            case "value.upper()" -> value -> value.toUpperCase(Locale.ROOT);
            default -> throw unknown(python);
        };
    }

    static BinaryOperator<String> ofTwo(String python) {
        return switch (python) {
            case "f'{acc}+{value}'" -> (acc, value) -> text(acc) + "+" + text(value);
            case "f'{acc}-{value}'" -> (acc, value) -> text(acc) + "-" + text(value);
            case "f'{acc}|{other}'" -> (acc, other) -> text(acc) + "|" + text(other);
            case "None if value[0] == 'x' else f'{acc}+{value}'" ->
                (acc, value) -> value.charAt(0) == 'x' ? null : text(acc) + "+" + value;
            case "f'{left}&{right}'" -> (left, right) -> text(left) + "&" + text(right);
            default -> throw unknown(python);
        };
    }

    static String constant(String python) {
        return switch (python) {
            case "'0'" -> "0";
            default -> throw unknown(python);
        };
    }

    private static String text(String value) {
        return value == null ? "None" : value;
    }

    private static IllegalArgumentException unknown(String python) {
        return new IllegalArgumentException("Add a Java twin of " + python + " to Expressions.java");
    }
}
