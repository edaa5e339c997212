;; Keeps Clojure's compiler and its collections busy. Argument: milliseconds.
(require '[clojure.string :as string])

(defmulti weigh count)
(defmethod weigh 3 [word] (reduce + (map int word)))
(defmethod weigh :default [word] (.length (string/upper-case word)))

(let [end (+ (System/currentTimeMillis) (parse-long (first *command-line-args*)))]
  (while (< (System/currentTimeMillis) end)
    (let [scale (eval `(fn [n#] (*' n# ~(rand-int 1000) 1/3)))]
      (->> (range 3000) (map #(Integer/toString (* % 7919) 36)) (group-by weigh) (into (sorted-map))
           (map (comp scale key)) (reduce +')))))
